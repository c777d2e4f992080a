# Many short compilations and their shells, all at once.
jobs := $(shell seq 24)

all: $(jobs)

$(jobs):
	@echo 'int f$@(int n) { return n < 2 ? n : f$@(n - 1) + f$@(n - 2); }' | gcc -O2 -x c -c - -o /dev/null
