"""Write a voice and sentences as phonemes to a folder: 4 to calibrate, 4 to evaluate."""

import shutil
import sys
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from piper import PiperVoice

from benchmark.trained.batches import Batch, save_batches
from cases._sentences import SENTENCES

REPOSITORY = "rhasspy/piper-voices"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# The sound's noise, the pace and the durations' noise. Without noise, two runs sound the same.
SCALES = (0, 1, 0)


def utterance(voice: PiperVoice, sentence: str) -> Batch:
    (phonemes,) = voice.phonemize(sentence)
    ids = voice.phonemes_to_ids(phonemes)
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array(SCALES, np.float32),
    }


def prepare(folder: Path) -> None:
    model = shutil.copyfile(hf_hub_download(REPOSITORY, VOICE), folder / "model.onnx")
    voice = PiperVoice.load(model, hf_hub_download(REPOSITORY, f"{VOICE}.json"))
    for name, sentences in ("calibration", SENTENCES[7::15]), ("evaluation", SENTENCES[4::15]):
        save_batches(folder / f"{name}.npz", (utterance(voice, line) for line in sentences))


if __name__ == "__main__":
    prepare(Path(sys.argv[1]))
