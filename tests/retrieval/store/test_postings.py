from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from codemate.retrieval.chunking import terms
from codemate.retrieval.store.corpus import Corpus
from codemate.retrieval.store.postings import Occurrences, Postings, invert

TERMS = st.sampled_from([0, 1, 7, 2**31, 2**32 - 1])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(TERMS, max_size=8), max_size=8), st.lists(TERMS, unique=True))
def test_postings_count_what_a_plain_scan_counts(documents, asked):
    rows = [(term, number) for number, terms in enumerate(documents) for term in terms]
    occurrences = Occurrences(*np.array(rows, np.uint32).reshape(-1, 2).T)
    postings = Postings(invert("field", occurrences, len(documents)), "field")
    found = postings.find(np.array(asked, np.uint32))
    rows = zip(found.asked, found.documents, found.counts, strict=True)
    assert {(asked[term], document): count for term, document, count in rows} == Counter(
        (term, number) for number, terms in enumerate(documents) for term in terms if term in asked
    )


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("abAB_ 1.é购物车", max_size=20), max_size=5))
def test_texts_taken_together_have_the_terms_that_a_query_would(texts):
    corpus, every = Corpus(texts), np.ones(len(texts), bool)
    for number, text in enumerate(texts):
        exact = {terms.exact_term(token.decode()) for token in terms.split_tokens(text)}
        for found, expected in (
            (corpus.terms(), terms.text_terms(text)),
            (corpus.pairs(every), terms.pair_terms(terms.word_terms(text))),
            (corpus.identifiers(every), exact),
        ):
            assert sorted(found.terms[found.documents == number]) == sorted(expected)
