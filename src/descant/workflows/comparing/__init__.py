"""Methods against each other, on several tables or panels, by repeated cross-validation."""

#: What a worker loads before its first job.
WORKER_MODULES = ("descant.workflows.comparing.trials",)
