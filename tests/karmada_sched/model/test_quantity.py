import pytest
from hypothesis import given
from hypothesis import strategies as st

from karmada_sched import InputError, Quantity


@pytest.mark.parametrize(
    ("text", "nanos", "canonical"),
    [
        ("500m", 500_000_000, "500m"),
        ("500e-3", 500_000_000, "500m"),
        (0.5, 500_000_000, "500m"),
        (".5", 500_000_000, "500m"),
        (0.1, 100_000_000, "100m"),
        (1e3, 10**12, "1k"),
        ("1E3", 10**12, "1k"),
        ("1E", 10**27, "1E"),
        ("2.048", 2_048_000_000, "2048m"),
        ("1000100u", 1_000_100_000, "1000100u"),
        ("1.5Gi", 1536 * 2**20 * 10**9, "1536Mi"),
        ("2048Mi", 2**31 * 10**9, "2Gi"),
        ("+1.", 10**9, "1"),
        ("-1k", -(10**12), "-1k"),
        ("1e-999999999", 1, "1n"),
        ("0e999999999", 0, "0"),
    ],
)
def test_values_are_exact(text, nanos, canonical):
    quantity = Quantity.parse(text)
    assert (quantity.nanos, str(quantity)) == (nanos, canonical)


@pytest.mark.parametrize(
    "text", ["", "plenty", "1K", "1gi", "1 Gi", "1e", "\u0663", True, None, float("nan"), "1" * 99]
)
def test_other_things_are_no_quantity(text):
    with pytest.raises(InputError, match="is not a quantity"):
        Quantity.parse(text)


@pytest.mark.parametrize("text", ["1e999999999", "9Ei", 10**5000, float("inf")], ids=type)
def test_beyond_64_bits_is_refused(text):
    with pytest.raises(InputError, match="too large"):
        Quantity.parse(text)


def test_counting_rounds_up():
    assert (Quantity.parse("2.048").units, Quantity.parse("1000100u").millis) == (3, 1001)


@given(st.integers(-(10**27), 10**27), st.booleans())
def test_printing_loses_nothing(nanos, binary):
    assert Quantity.parse(str(Quantity(nanos, binary))).nanos == nanos


@given(
    st.text("0123456789.+-eEinumkKMGTP _", max_size=24) | st.text() | st.floats() | st.integers()
)
def test_any_input_is_a_quantity_or_our_error(text):
    try:
        quantity = Quantity.parse(text)
    except InputError:
        return
    assert Quantity.parse(str(quantity)) == quantity
