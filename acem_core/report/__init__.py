"""`report.html`: a run in one offline page."""
