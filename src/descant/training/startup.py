"""What a worker does before its first job. Naming it imports nothing heavy."""


def import_learners() -> None:
    """So that the first job's time is the learner's own."""
    import lightgbm  # noqa: F401

    import descant.training.jobs  # noqa: F401
    from descant.pools.strong.boosted import load_kernels

    load_kernels()
