"""Names in the language that need the evaluator or the inference driver."""
