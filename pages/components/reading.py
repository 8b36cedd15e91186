"""Taking a table from the visitor, and showing how it was read."""

import streamlit as st

from cplcore.errors import InputError
from cplcore.tables import Reading, Recipe, read


def table_source() -> Reading | None:
    """The uploader and the box for pasted cells.

    Gives a Reading on the one run in which a new table arrives, and None on every other.
    A file that cannot be read gets a message here, so the table already loaded stays.
    """
    upload = st.file_uploader("Upload a table")
    if upload is None or st.session_state.get("reading_upload") == upload.file_id:
        return None
    try:
        reading = read(upload, name=upload.name)
    except InputError as error:
        st.text(str(error))
        return None
    st.session_state["reading_upload"] = upload.file_id
    return reading


def reading_report(reading: Reading, recipe: Recipe) -> tuple[Reading, Recipe]:
    """How the loaded table was read, with overrides, open questions and likely missing codes.

    Gives back the same two objects, or new ones if the visitor changed something: store those
    and rerun. Hold the search back while `reading.unsettled`.
    """
    for notice in reading.notices:
        st.text(notice)
    return reading, recipe
