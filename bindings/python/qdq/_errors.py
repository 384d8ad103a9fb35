"""What the package raises and warns of."""


class Error(RuntimeError):
    """A model cannot be compiled or loaded, or a run failed."""

    __module__ = "qdq"


class InputError(Error, ValueError):
    """A run was refused for a name, a type or a shape, and has changed nothing."""

    __module__ = "qdq"


class CompileWarning(UserWarning):
    """The compiler's remark on a model or an option."""

    __module__ = "qdq"
