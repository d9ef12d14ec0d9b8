"""Records what `transformers` makes of a text, for `forklift import-model --expect`.

bart_reference.py MODEL OUTPUT.json          a folder, or a name on the hub
bart_reference.py --tiny FOLDER OUTPUT.json  first makes a tiny random BART there, as in tests/bart
"""

import argparse
import json
from pathlib import Path

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration

TEXT = "movl 8 ( %rdi ) , %eax <eol> addl %esi , %eax <eol> retq"
N_TOKENS = 16


def make_tiny(folder: Path) -> None:
    words = ["<s>", "<pad>", "</s>", "<unk>", *sorted(set(TEXT.split()))]
    tokenizer = Tokenizer(models.WordLevel({word: index for index, word in enumerate(words)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    torch.manual_seed(0)
    config = BartConfig(
        vocab_size=len(words),
        d_model=8,
        encoder_layers=1,
        decoder_layers=2,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        max_position_embeddings=64,
    )
    model = BartForConditionalGeneration(config)
    # Biases start at 0 and gains at 1, which would hide a mistake in converting them.
    for weight in [*model.parameters(), model.final_logits_bias]:
        torch.nn.init.normal_(weight, std=0.7)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))


def record(name: str) -> dict[str, object]:
    file = Path(name) / "tokenizer.json"
    ids = (
        Tokenizer.from_file(str(file)).encode(TEXT).ids
        if file.exists()
        else AutoTokenizer.from_pretrained(name).encode(TEXT)
    )
    model = BartForConditionalGeneration.from_pretrained(name).eval()
    tokens, logits = [model.config.decoder_start_token_id], []
    with torch.no_grad():
        for _ in range(N_TOKENS):
            last = model(input_ids=torch.tensor([ids]), decoder_input_ids=torch.tensor([tokens])).logits[0, -1]
            tokens.append(int(last.argmax()))
            logits.append([round(logit, 5) for logit in last.tolist()])
    return {"text": TEXT, "tokens": tokens[1:], "logits": logits}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("model")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    if arguments.tiny:
        make_tiny(Path(arguments.model))
    arguments.output.write_text(json.dumps(record(arguments.model)) + "\n")


if __name__ == "__main__":
    main()
