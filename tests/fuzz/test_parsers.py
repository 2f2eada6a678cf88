import random

import pytest

from tests.fuzz.parsers import FUZZERS, lenient_headers

INPUTS = 600


@pytest.mark.parametrize("fuzzer", FUZZERS)
def test_a_parser_agrees_with_its_oracle(fuzzer):
    read = sum(fuzzer(random.Random(seed)) for seed in range(INPUTS))
    # Refusing everything would agree too.
    assert read > INPUTS * 0.65


def test_a_negative_chunk_size_is_a_broken_answer():
    assert lenient_headers(random.Random(653065))
