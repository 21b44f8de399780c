#pragma once
#include "dyad_crypto.h"
#include "dyad_net.h"
#include "dyad_process.h"
#include "dyad_terminal.h"
#include "dyad_upgrade.h"
