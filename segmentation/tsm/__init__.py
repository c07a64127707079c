"""The hand-enhanced Temporal Shift Module of Myers et al., 2022 (arXiv 2211.13694). Arrays in, arrays out."""
