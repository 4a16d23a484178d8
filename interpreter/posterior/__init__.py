"""The Posterior: estimates, diagnostics, text and figures."""
