"""A sample of every layer of `nn`, as source text that serves lazyt and PyTorch."""

ROW, SEQUENCE, IMAGE, VOLUME = "x(3, 4)", "x(2, 4, 4)", "x(2, 4, 4, 4)", "x(2, 4, 4, 4, 4)"
PAIR, CLASSES, SIGNS = f"{ROW}, {ROW}", f"{ROW}, t([1, 0, 3])", "t([1.0, -1.0, 1.0])"
RANKS = {1: SEQUENCE, 2: IMAGE, 3: VOLUME}
CAUSAL = "nn.Transformer.generate_square_subsequent_mask(2)"
PADDING = "t([[False, True], [False, False], [False, False]])"
TOKENS, BLOCK = "x(2, 3, 4)", "4, 2, 4, 0.0"


def each(layers, operands):
    return [(layer.strip(), operands) for layer in layers.split(";")]


# A layer and its operands, in which x(...) is a normal tensor of that shape and t(...) is `tensor`.
MODULES = [
    *each("Linear(4, 3); Linear(4, 3, False); Identity(1, a=2); Flatten(0); Unflatten(1, (2, -1))", ROW),
    *each("ReLU(); ReLU6(); SELU(); SiLU(); Mish(); Hardsigmoid(); Hardswish(); ELU(0.5); CELU(0.5)", ROW),
    *each("Hardshrink(0.3); Softshrink(0.3); Sigmoid(); LogSigmoid(); Tanh(); Tanhshrink(); Softsign()", ROW),
    *each("Softmax(0); Softmin(1); LogSoftmax(1); LeakyReLU(0.2); PReLU(4, 0.1); Threshold(0.1, 2)", ROW),
    *each("Hardtanh(-0.5, 0.3); GELU('tanh'); GLU(); Softplus(2, 1); RReLU(0.2, 0.2); RReLU().eval()", ROW),
    *each("ReLU(True); LeakyReLU(0.2, True); Hardswish(True); Dropout(1.0, True)", f"{ROW} * 2"),
    *each("Dropout(0.3).eval(); AlphaDropout().eval(); FeatureAlphaDropout(0.0)", ROW),
    *each("LayerNorm(4); LayerNorm([4], 0.1, bias=False); RMSNorm(4, 0.1); BatchNorm1d(4, 0.1, 0.3)", ROW),
    *each("BatchNorm1d(4, momentum=None); BatchNorm1d(4).eval(); BatchNorm1d(4, affine=False)", ROW),
    *each("BatchNorm1d(4, track_running_stats=False, bias=False).eval(); InstanceNorm1d(3)", ROW),
    *each("GroupNorm(2, 4); LocalResponseNorm(2, 0.5); InstanceNorm1d(4, 0.1, 0.3, True, True)", SEQUENCE),
    *each("InstanceNorm2d(4); BatchNorm2d(4); Softmax2d(); PixelShuffle(2); PixelUnshuffle(2)", IMAGE),
    *each("InstanceNorm3d(4); BatchNorm3d(4)", VOLUME),
    *each("ChannelShuffle(2); Unfold(2, 1, 1, 2); Upsample(scale_factor=2); UpsamplingNearest2d(8)", IMAGE),
    *each("UpsamplingBilinear2d(scale_factor=(2, 1)); AvgPool2d(2, 1, 1, divisor_override=3)", IMAGE),
    *each("Fold(3, 2); Conv1d(4, 2, 2, padding='same', padding_mode='circular')", SEQUENCE),
    *each("Conv2d(4, 2, (2, 3), 2, (1, 2), 2, 2, False, 'reflect'); Conv2d(4, 2, 3, padding='same')", IMAGE),
    ("ConvTranspose1d(4, 2, 2, 3, 1, 1, 2, False, 2)", SEQUENCE),
    ("ConvTranspose1d(4, 2, 2, 2)", f"{SEQUENCE}, output_size=(2, 2, 9)"),
    *[
        (layer.format(rank), operand)
        for rank, operand in RANKS.items()
        for layer in (
            *("Conv{}d(4, 2, 2)", "ConvTranspose{}d(4, 2, 2)", "Dropout{}d(0.0)"),
            *("MaxPool{}d(2)", "AvgPool{}d(2)", "LPPool{}d(2, 2)"),
            *("AdaptiveAvgPool{}d(2)", "AdaptiveMaxPool{}d(2, True)", "ConstantPad{}d(1, 0.5)"),
            *("ZeroPad{}d(1)", "ReflectionPad{}d(1)", "ReplicationPad{}d(1)", "CircularPad{}d(1)"),
        )
    ],
    ("MaxPool1d(2, 3, 1, 2, True, True)", SEQUENCE),
    *[(f"MaxUnpool{n}d(2)", f"*nn.MaxPool{n}d(2, return_indices=True)({x})") for n, x in RANKS.items()],
    *each("Bilinear(4, 4, 2); CosineSimilarity(0); PairwiseDistance(1, keepdim=True); L1Loss()", PAIR),
    *each("MSELoss(reduction='none'); MSELoss(False); SmoothL1Loss(beta=0.5); HuberLoss('sum', 0.5)", PAIR),
    *each("KLDivLoss(reduction='batchmean', log_target=True); PoissonNLLLoss()", PAIR),
    ("SoftMarginLoss()", f"x(3), {SIGNS}"),
    *each("BCEWithLogitsLoss(t([1.0, 2, 3, 4]), pos_weight=t([2.0])); MultiLabelSoftMarginLoss()", PAIR),
    ("BCELoss(t([2.0]))", f"{ROW}.sigmoid(), {ROW}.sigmoid().detach()"),
    *each("CrossEntropyLoss(t([1.0, 2, 3, 4]), ignore_index=0, label_smoothing=0.1); NLLLoss()", CLASSES),
    ("MultiMarginLoss(2, 0.5)", CLASSES),
    ("MultiLabelMarginLoss()", "x(4), t([2, 0, -1, 1])"),
    ("HingeEmbeddingLoss(0.5)", f"x(3), {SIGNS}"),
    ("MarginRankingLoss(0.5)", f"x(3), x(3), {SIGNS}"),
    ("CosineEmbeddingLoss(0.1)", f"{PAIR}, {SIGNS}"),
    ("GaussianNLLLoss(full=True)", f"{PAIR}, {ROW}.exp()"),
    *each("TripletMarginLoss(2.0, swap=True); TripletMarginWithDistanceLoss(margin=2.0)", f"{PAIR}, {ROW}"),
    *each("Embedding(4, 3, -1); Embedding(4, 3, max_norm=0.5); EmbeddingBag(4, 3)", "t([[1, 3], [1, 0]])"),
    *each(
        "Embedding.from_pretrained(t([[1.0], [2]])); EmbeddingBag.from_pretrained(t([[1.0], [2]]), False)",
        "t([[1, 0]])",
    ),
    ("EmbeddingBag(4, 3, mode='sum', padding_idx=0)", "t([1, 0, 3]), t([0, 1]), x(3)"),
    ("Sequential(nn.Linear(4, 3), nn.Sequential(nn.ReLU(), nn.Linear(3, 3)))", ROW),
    ("MultiheadAttention(4, 2, batch_first=True)", f"*[{TOKENS}] * 3"),
    ("MultiheadAttention(4, 2, 0, False, True, True, 3, 3)", f"{TOKENS}, *[x(2, 3, 3)] * 2, {PADDING}"),
    (f"TransformerEncoderLayer({BLOCK}, 'gelu', norm_first=True)", f"{TOKENS}, {CAUSAL}, is_causal=True"),
    (f"TransformerDecoderLayer({BLOCK}, nn.ReLU(), bias=False)", f"{TOKENS}, {TOKENS}, {CAUSAL}"),
    (f"TransformerEncoder(nn.TransformerEncoderLayer({BLOCK}), 2)", f"{TOKENS}, None, {PADDING}"),
    (f"TransformerDecoder(nn.TransformerDecoderLayer({BLOCK}), 1)", f"{TOKENS}, {TOKENS}, None, {CAUSAL}"),
    ("Transformer(4, 2, 1, 1, 4, 0.0)", f"{TOKENS}, {TOKENS}, tgt_mask={CAUSAL}"),
    *each("RNNCell(4, 4, False, 'relu'); GRUCell(4, 4)", PAIR),
    *each("LSTMCell(4, 4)", f"{ROW}, ({PAIR})"),
    ("RNN(4, 4, 2, 'relu', False, True, 1.0)", TOKENS),
    ("GRU(4, 4)", "x(2, 4), x(1, 4)"),
    ("LSTM(4, 4, 2, bidirectional=True, proj_size=2)", f"{TOKENS}, (x(4, 3, 2), x(4, 3, 4))"),
]
