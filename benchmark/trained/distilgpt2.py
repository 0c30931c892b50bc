"""Write a language model and padded paragraphs to a folder: 4 to calibrate, 6 to evaluate."""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmark.trained.batches import Batch, save_batches

REPOSITORY = "distilbert/distilgpt2"
BATCH = 2
CALIBRATION = (
    "The museum will open a new wing next spring, with room for paintings that have been kept in "
    "storage for more than fifty years.",
    "He missed the last train, so he walked home along the river and thought about what he would "
    "say to his father in the morning.",
    "Plants use the energy of sunlight to turn water and carbon dioxide into sugar, and they give "
    "off oxygen as they do so.",
    "Heat the oil in a large pan, add the onions, and cook them slowly until they are soft.",
)
EVALUATION = (
    "The city council voted on Tuesday to close the old bridge for repairs, and officials said "
    "that the work would take at least six months to complete, depending on the weather this "
    "winter.",
    "When she opened the door, the house was dark and quiet. She put her keys on the table, "
    "walked into the kitchen, and found a note from her brother lying next to the sink.",
    "Water boils at a lower temperature at high altitude because the pressure of the air is "
    "lower. This is why it takes longer to cook rice or beans in the mountains than at sea level.",
    "The home team scored twice in the second half to win the game, and the coach said after the "
    "match that he was proud of the way his players had responded to last week's defeat.",
    "To install the program, download the file from the website, open it, and follow the "
    "instructions on the screen. You may need to restart your computer before the changes take "
    "effect.",
    "Shares of the company fell by more than ten percent on Friday after it reported lower sales "
    "than analysts had expected and warned that profits would be weak for the rest of the year.",
)


def padded(paragraphs: tuple[str, ...]) -> Iterator[Batch]:
    tokenizer = AutoTokenizer.from_pretrained(REPOSITORY, pad_token="<|endoftext|>")
    for start in range(0, len(paragraphs), BATCH):
        rows = tokenizer(list(paragraphs[start : start + BATCH]), padding=True, return_tensors="np")
        yield {name: rows[name] for name in ("input_ids", "attention_mask")}


def prepare(folder: Path) -> None:
    decoder = AutoModelForCausalLM.from_pretrained(REPOSITORY, attn_implementation="eager").eval()
    forward = decoder.forward
    decoder.forward = lambda ids, mask: forward(ids, attention_mask=mask, use_cache=False).logits
    example = next(padded(CALIBRATION))
    torch.onnx.export(
        decoder,
        tuple(map(torch.from_numpy, example.values())),
        folder / "model.onnx",
        input_names=list(example),
        output_names=["output"],  # a name that does not say what the numbers are
        dynamic_axes={name: {0: "batch", 1: "sequence"} for name in [*example, "output"]},
        opset_version=18,
        dynamo=False,
    )
    for name, paragraphs in ("calibration", CALIBRATION), ("evaluation", EVALUATION):
        save_batches(folder / f"{name}.npz", padded(paragraphs))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
