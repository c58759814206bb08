"""A confined child's entry for tests: runs the source that it is sent and reports the outcome."""


def run_sources(channel):
    names = {"channel": channel}
    while True:
        source = channel.receive()
        try:
            exec(source, names)
            outcome = repr(names.pop("answer", None))
        except Exception as error:
            outcome = type(error).__name__
        channel.send(outcome.encode())
