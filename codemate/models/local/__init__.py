"""What runs inside the worker process, which alone imports torch."""
