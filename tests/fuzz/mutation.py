"""Damage that knows nothing of what it damages."""


def mutate_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 60])
        match rng.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[rng.randrange(at + 1) :][:length]
            case 3:
                data[at : at + length] = rng.choice([b"\0", b"\xff", b"\x7f", b"9"]) * length
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return bytes(data)
