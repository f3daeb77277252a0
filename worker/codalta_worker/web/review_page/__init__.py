"""The review page's routes, sign-in, templates and scripts."""
