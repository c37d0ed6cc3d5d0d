"""One module for each kind of cause. Each gives reasons, with their next steps."""
