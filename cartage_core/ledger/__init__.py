"""What has been posted, what may have been, and which rejects are open. The only package with SQL."""
