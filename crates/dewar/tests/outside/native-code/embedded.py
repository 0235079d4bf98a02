"""JPype: calls, arrays, exceptions, callbacks, threads of both languages, and shutdown."""

import threading

import jpype

jpype.startJVM("-Xmx256m", "--enable-native-access=ALL-UNNAMED")
java = jpype.JPackage("java")

words = java.util.ArrayList(["the", "quick", "brown", "föx", "😀"])
words.sort(java.util.Comparator @ (lambda first, second: len(first) - len(second)))
print(list(words), java.util.stream.IntStream.range(0, 50_000).map(lambda number: number % 7).sum())
print(list(memoryview(jpype.JArray(jpype.JDouble)([0.5, 1.5]))), java.math.BigInteger.TWO.pow(100))

try:
    java.lang.Integer.parseInt("x")
except java.lang.NumberFormatException as error:
    print(error.getMessage())
try:
    java.util.Optional.of(1).map(lambda _: {"known": 1}["unknown"])
except KeyError as error:
    print("from Python, through Java:", error)

counts = java.util.concurrent.ConcurrentHashMap()


def count() -> None:
    for number in range(3000):
        counts.merge(str(number % 3), jpype.JInt(1), lambda old, new: jpype.JInt(old + new))
    java.lang.System.gc()


threads = [threading.Thread(target=count) for _ in range(2)] + [java.lang.Thread(count) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(java.util.TreeMap(counts), flush=True)

java.lang.Runtime.getRuntime().addShutdownHook(java.lang.Thread(lambda: print("shutdown hook", flush=True)))
jpype.shutdownJVM()
print("running:", jpype.isJVMStarted())
