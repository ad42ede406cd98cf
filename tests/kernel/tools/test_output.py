import pytest

from oven.tools.output import Output


@pytest.mark.parametrize("chunk", [7, 4_096, 10**6])
def test_an_error_between_the_two_ends_is_kept(chunk):
    passes = "".join(f"Tests run: {n + 1}, Failures: 0 - in shop.C{n}Test\n" for n in range(3_000))
    causes = "Tests run: 4, Failures: 1 - in shop.CartTest\ncp: No space left on device\n"
    data, output = (passes + causes + passes).encode(), Output(1_000)
    for at in range(0, len(data), chunk):
        output.add(data[at : at + chunk])
    text = output.take()
    assert causes in text and len(text) < 1_500
    assert output.take() == ""
