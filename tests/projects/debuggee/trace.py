# For gdb: runs `sums::all` one instruction at a time, and prints each number that any frame shows.
import gdb


def numbers(name, value):
    if value.type.code == gdb.TYPE_CODE_STRUCT and value.type.name.startswith("debuggee"):
        for field in value.type.fields():
            yield from numbers(f"{name}.{field.name}", value[field])
    elif value.type.code in (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_FLT, gdb.TYPE_CODE_BOOL):
        if not value.is_optimized_out:
            yield f"{name} = {value}"


def is_traced(frame):
    return (frame.name() or "").startswith("debuggee::sums::")


def frames():
    frame = gdb.newest_frame()
    while frame:
        yield frame
        frame = frame.older()


seen = set()
gdb.execute("break debuggee::sums::all")
gdb.execute("run")
while traced := [frame for frame in frames() if is_traced(frame)]:
    for frame in traced:
        # A function's parameters are not in place until its prologue has run.
        if frame.find_sal().line == frame.function().line:
            continue
        block = frame.block()
        while block:
            for symbol in block:
                if symbol.is_variable or symbol.is_argument:
                    seen.update(numbers(f"{frame.name()}: {symbol.name}", symbol.value(frame)))
            block = None if block.function else block.superblock
    gdb.execute("stepi", to_string=True)
for line in sorted(seen):
    print("seen", line)
