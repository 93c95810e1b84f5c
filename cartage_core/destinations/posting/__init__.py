"""What every destination that posts documents shares, whatever system it speaks to.

Its `post` cuts the documents into `bundles`, and gives them to `Sessions` with one `Poster` for each session. The
poster is the destination's own: it makes the calls, tells the journal, and uses `BackOff` to try again.
"""
