"""Tables as people type them and spreadsheets save them: one reader for labels, features, manifests and the rest."""
