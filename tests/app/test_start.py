def test_an_example_loads_with_one_click(visitor):
    visitor.press("**Freight invoices**")
    assert visitor.data.title == "Freight invoices"
