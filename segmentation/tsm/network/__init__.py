"""The layers of the hand-enhanced TSM, and the MS-TCN that may follow it."""
