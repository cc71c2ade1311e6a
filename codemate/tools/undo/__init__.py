"""Records what each turn changed on disk, and puts it back."""
