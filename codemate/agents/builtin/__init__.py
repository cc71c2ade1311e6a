"""The agents that ship with codemate. They use the public API and nothing else."""
