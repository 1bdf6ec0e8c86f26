#include "jmsgate/cli.h"

int main(int argc, char **argv) { return jg_cli_main(argc, argv); }
