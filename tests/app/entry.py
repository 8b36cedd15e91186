"""The script that AppTest runs. On `app.py` itself it would render nothing, and pass."""

from app import main

main()
