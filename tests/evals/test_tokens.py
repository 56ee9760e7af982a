"""Exact counts come from the tokenizer's native part alone, and must equal its public ones."""

import pytest

from mcpeak.models.tokens import count_tokens


@pytest.mark.parametrize("text", ["", '{"name":"get_note"}', "茶 é 🍵\n\n  x", "<|endoftext|>"])
@pytest.mark.filterwarnings("ignore:open_binary is deprecated")
def test_a_count_is_that_of_the_public_tokenizer(text):
    import bpe_openai

    assert count_tokens(text) == len(bpe_openai.get_encoding("o200k_base").encode_ordinary(text))


def test_text_that_is_long_or_broken_is_counted():
    assert count_tokens(" tea" * 500_000) == 500_000
    assert count_tokens("\ud800") == 1
