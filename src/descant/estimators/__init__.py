"""The workflows as scikit-learn estimators, and saving or loading whatever Descant fits."""
