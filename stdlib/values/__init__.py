"""The language's values."""

from .equality import Sequential, equal, hash_of
from .maps import (
    ColumnMap,
    Map,
    Set,
    Table,
    TextColumnMap,
    TextMap,
    as_key,
    from_key,
    keyword_map,
    map_of,
    nested_vectors,
    set_of,
)
from .printing import Collection, brief, show
from .scalars import (
    MISSING,
    NO_DEFAULT,
    NUMBER_TYPES,
    Char,
    Keyword,
    Marker,
    Number,
    Ratio,
    Symbol,
    Value,
    ratio,
    split_name,
    truthy,
)
from .sequences import (
    EMPTY,
    Cell,
    Cons,
    Joined,
    Lazy,
    List,
    Reduced,
    Seq,
    Slice,
    Stream,
    as_seq,
    is_lazy,
    iterate,
    lazily,
    list_of,
    realize,
    seq,
    sequence_of,
    unrolled,
)
from .vectors import Vector, vector_of
