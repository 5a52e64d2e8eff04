"""The density of a model on bare arrays, and the algorithms that sample or maximise it."""
