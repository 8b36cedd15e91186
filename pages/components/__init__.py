"""What the pages share: session state, the job runner and widgets."""
