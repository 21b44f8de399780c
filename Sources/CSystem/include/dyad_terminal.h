// The terminal's modes are switched in C, because a signal handler must be able to put them back.
#pragma once
#include <stdbool.h>
#include <stdint.h>

/// Raw input, the alternate screen and bracketed paste. Any fatal signal undoes them first.
bool dyad_terminal_enter(void);
void dyad_terminal_leave(void);

void dyad_terminal_size(int *columns, int *rows);

/// The columns that a code point takes, or -1 if it is unknown or not printable.
int dyad_scalar_width(uint32_t scalar);
