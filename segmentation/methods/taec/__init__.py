"""TAEC (Lin et al., 2023), with CTE and the paper's ablations as other settings of it."""
