"""The sign prover: what the declared ranges say about the sign and the roots of a formula."""
