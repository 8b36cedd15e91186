"""CPL Explorer's navigation. Run it with `cpl app` or `streamlit run app.py`."""

import streamlit as st

from pages.components import links, opening, server, shell

# Script in pages/, title, Material icon.
PAGES = {
    "": [
        ("start", "Start", "upload_file"),
        ("prepare", "Prepare", "table_edit"),
        ("equations", "Equations", "function"),
        ("review", "Review", "fact_check"),
        ("kplans", "K-plans", "stacks"),
        ("kernel", "Kernel clustering", "bubble_chart"),
    ],
    "Learn": [
        ("lecture", "Step by step", "school"),
        ("pendigits", "Pendigits", "draw"),
    ],
}


def main() -> None:
    shell.dress()
    menu = {
        section: [
            st.Page(shell.script(name), title=title, icon=f":material/{icon}:")
            for name, title, icon in pages
        ]
        for section, pages in PAGES.items()
    }
    page = st.navigation(menu, position="top")
    st.set_page_config(f"{page.title} · CPL Explorer")
    links.follow()
    if waiting := opening.waiting():
        opening.ask_for_table(*waiting)
    else:
        page.run()


# With a function as the entry, a deep link to a cold server cannot bypass this menu.
app = st.App(main, lifespan=server.lifespan, on_script_error=shell.show_error)
