"""The processes and threads that run the stages: listeners, Celery workers and the threads of `serve`."""
