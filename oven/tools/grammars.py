"""What counts as a definition in each language, as tree-sitter queries."""

import posixpath
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from oven.lazy import lazy

if TYPE_CHECKING:
    import tree_sitter_c as c
    import tree_sitter_cpp as cpp
    import tree_sitter_go as go
    import tree_sitter_java as java
    import tree_sitter_javascript as javascript
    import tree_sitter_python as python
    import tree_sitter_rust as rust
    import tree_sitter_typescript as typescript
else:
    c = lazy("tree_sitter_c")
    cpp = lazy("tree_sitter_cpp")
    go = lazy("tree_sitter_go")
    java = lazy("tree_sitter_java")
    javascript = lazy("tree_sitter_javascript")
    python = lazy("tree_sitter_python")
    rust = lazy("tree_sitter_rust")
    typescript = lazy("tree_sitter_typescript")


class Grammar(NamedTuple):
    language: Callable[[], object]
    query: str  # captures @definition, its @name, and the @owner of a method written apart from it


def _named(*kinds: str) -> str:
    return "".join(f"({kind} name: (_) @name) @definition\n" for kind in kinds)


_ASSIGNMENT = "(expression_statement (assignment left: (identifier) @name) @definition)"
_PYTHON = f"""
{_named("function_definition", "class_definition")}
(module {_ASSIGNMENT})
(class_definition body: (block {_ASSIGNMENT}))
"""

_FUNCTION = "[(arrow_function) (function_expression) (generator_function) (class)]"
_VARIABLE = "(variable_declarator name: (identifier) @name) @definition"
_VARIABLES = f"[(lexical_declaration {_VARIABLE}) (variable_declaration {_VARIABLE})]"
_SCRIPT = f"""
{_named("function_declaration", "generator_function_declaration")}
{_named("class_declaration", "method_definition")}
(program {_VARIABLES})
(export_statement {_VARIABLES})
(variable_declarator name: (identifier) @name value: {_FUNCTION}) @definition
(pair key: (_) @name value: {_FUNCTION}) @definition
(assignment_expression left: (_) @name right: {_FUNCTION}) @definition
(call_expression
  function: (identifier) @call (#any-of? @call "describe" "it" "test")
  arguments: (arguments . (string) @name)) @definition
"""
_JAVASCRIPT = _SCRIPT + "(field_definition property: (_) @name) @definition"
_TYPESCRIPT = _SCRIPT + _named(
    *("abstract_class_declaration", "interface_declaration", "type_alias_declaration"),
    *("enum_declaration", "internal_module", "public_field_definition"),
    *("function_signature", "method_signature", "abstract_method_signature"),
)

_GO = f"""
{_named("function_declaration", "type_spec", "type_alias")}
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner)) name: (_) @name) @definition
(source_file (const_declaration {_named("const_spec")}))
(source_file (var_declaration [{_named("var_spec")} (var_spec_list {_named("var_spec")})]))
"""

_RUST = "(impl_item type: (_) @name) @definition" + _named(
    *("function_item", "function_signature_item", "struct_item", "enum_item", "union_item"),
    *("trait_item", "mod_item", "macro_definition", "const_item", "static_item", "type_item"),
)

_JAVA = "(field_declaration declarator: (_ name: (_) @name)) @definition" + _named(
    *("class_declaration", "interface_declaration", "enum_declaration", "record_declaration"),
    *("annotation_type_declaration", "method_declaration", "constructor_declaration"),
)

_PROTOTYPE = "declarator: [(function_declarator) (_ (function_declarator))] @name"
# Not in a function, where `Lock lock(mutex);` would pass for one.
_OUTER = ("translation_unit", "declaration_list", "preproc_if", "preproc_ifdef", "preproc_else")
_C = f"""
{"".join(f"({kind} (declaration {_PROTOTYPE}) @definition)" for kind in _OUTER)}
{_named("preproc_def", "preproc_function_def")}
(function_definition declarator: (_) @name) @definition
(type_definition declarator: (_) @name) @definition
(struct_specifier name: (_) @name body: (_)) @definition
(union_specifier name: (_) @name body: (_)) @definition
(enum_specifier name: (_) @name body: (_)) @definition
(translation_unit (declaration declarator: (init_declarator) @name) @definition)
"""
_CPP = f"""{_C}
{_named("alias_declaration")}
(class_specifier name: (_) @name body: (_)) @definition
(field_declaration {_PROTOTYPE}) @definition
"""

# A header may be in either language, and the grammar of C++ reads nearly all of C.
CPP = Grammar(lambda: cpp.language(), _CPP)
_GRAMMARS = {
    ".py .pyi": Grammar(lambda: python.language(), _PYTHON),
    ".js .jsx .mjs .cjs": Grammar(lambda: javascript.language(), _JAVASCRIPT),
    ".ts .mts .cts": Grammar(lambda: typescript.language_typescript(), _TYPESCRIPT),
    ".tsx": Grammar(lambda: typescript.language_tsx(), _TYPESCRIPT),
    ".go": Grammar(lambda: go.language(), _GO),
    ".rs": Grammar(lambda: rust.language(), _RUST),
    ".java": Grammar(lambda: java.language(), _JAVA),
    ".c": Grammar(lambda: c.language(), _C),
    ".h .cc .cpp .cxx .hh .hpp .hxx": CPP,
}
_BY_SUFFIX = {suffix: each for suffixes, each in _GRAMMARS.items() for suffix in suffixes.split()}


def grammar_for(path: str) -> Grammar | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1].lower())
