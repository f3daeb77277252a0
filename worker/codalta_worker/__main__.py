"""`python -m codalta_worker` is the `codalta` command."""

from codalta_worker.cli import main

if __name__ == "__main__":
    main()
