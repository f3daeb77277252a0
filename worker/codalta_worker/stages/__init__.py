"""The steps that a document goes through. `serve` and the Celery workers run the same functions."""
