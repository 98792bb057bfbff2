lib_LTLIBRARIES = librelax.la
librelax_la_SOURCES = relax.c relax.h
bin_PROGRAMS = main
main_LDADD = librelax.la
