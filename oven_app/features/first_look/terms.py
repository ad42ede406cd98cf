"""What to search for, given a prompt."""

import re

from oven.wording import words_of

MAX_TERMS = 24
NAME, QUOTED, WORD = 3.0, 1.5, 1.0  # weights
_SEARCHED_CHARS = 2_000  # what follows is pasted text
_NAME = r"(?<![\w-])(?:\w*(?:[a-z][A-Z]|[^\W_]_[^\W_])\w*|[A-Z][a-z]+(?:-[A-Z][a-z]+)+)"
_CALLED = r"\b([A-Za-z_]\w{2,})\("
_MEMBER = r"\b(?=([A-Z]\w*)(?:\.|::|#)(\w+))"
_FILLER = words_of(
    """
    about add after again all also always and any are around because been before being below both
    break broken bug but can cannot change check code commit could did does doing done each
    else even every example expected fail file fine fix for from get give going got had happen has
    have here how however instance instead into issue its just keep kept left let like look make
    may more most must need never new non not nothing now off once one only other our out over
    please problem project run same see seem should since some still such sure take test than that
    the their them then there these they this those though through too try two unlike until use
    used using want was way were what whatever when where whether which while why will with within
    without work working would wrong yet you your branch alone currently correct correctly this
    """
)


def terms_of(prompt: str) -> dict[str, float]:
    """Lower-case texts to find, with their weights. Names from code weigh most."""
    text = prompt[:_SEARCHED_CHARS]
    terms = dict.fromkeys(_stems(text), WORD)
    for quoted in re.findall(r"`([^`\n]+)`", text):
        terms |= dict.fromkeys(_stems(quoted), QUOTED)
    names = (*re.findall(_NAME, text), *re.findall(_CALLED, text))
    terms |= {name.lower(): NAME for name in names if name.lower().removesuffix("s") not in _FILLER}
    ranked = sorted(terms, key=lambda term: (-terms[term], -len(term), term))
    return {term: terms[term] for term in ranked[:MAX_TERMS]}


def members_named(prompt: str) -> list[str]:
    """Such as `Parser.parse`, however the language writes it."""
    found = re.findall(_MEMBER, prompt[:_SEARCHED_CHARS])
    return list(dict.fromkeys(map(".".join, found)))[:MAX_TERMS]


def _stems(text: str) -> set[str]:
    plain = words_of(re.sub(_NAME, " ", text)) - _FILLER
    stems = (re.sub(r"(?<=\w{4})(?:ing|ied|ie|ed|e|y)$", "", word) for word in plain)
    lower = text.lower()
    # Without its s, a word such as "cors" would be found in far too many others.
    stems = (f"{stem}s" if len(stem) == 3 and f"{stem}s" in lower else stem for stem in stems)
    return {stem for stem in stems if len(stem) > 2 and stem.isalpha()}
