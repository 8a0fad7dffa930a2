"""A model folder with a tokenizer that makes each word one token, and no weights. It loads in no time."""

from tokenizers import Tokenizer, models, pre_tokenizers


def word_model(folder):
    folder.mkdir()
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text("{}")
    return folder
