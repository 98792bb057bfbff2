CFLAGS ?= -O2
CPPFLAGS += -MMD -MP

main: main.o relax.o

-include main.d relax.d
