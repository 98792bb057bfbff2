project('relax', 'c')
executable('main', 'main.c', link_with: shared_library('relax', 'relax.c'))
