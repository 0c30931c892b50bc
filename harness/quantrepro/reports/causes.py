"""What changed where a bug came or went, in words."""

from quantrepro.cases.causes import Cause
from quantrepro.core.text import counted, listed
from quantrepro.reports.document import code


def cause_in_words(cause: Cause) -> str:
    """Return a sentence, in which backticks mark code."""
    when = f"{cause.change.capitalize()} between {cause.before} and {cause.after}"
    when += f" for {listed([*map(code, cause.scenarios)], most=3)}" if cause.scenarios else ""
    match cause.cause:
        case "python":
            files = [code(file.removeprefix("onnxruntime/")) for file in cause.files]
            functions, lines = [*map(code, cause.functions)], counted(cause.lines, "line")
            where = (
                f": {lines} of {listed(functions)}, in {listed(files)}"
                if functions and files
                else ""
            )
            return f"{when}, in ORT's Python{where}."
        case "native":
            return f"{when}, in ORT's native code."
        case "dependency":
            which = listed([*map(code, cause.packages)] or ["a package"])
            return f"{when}, by the version or the absence of {which}."
    return f"{when}, for a cause that the experiments did not find."
