#include <stdint.h>
#include <stdio.h>

extern const uint32_t PLUGIN_VERSION;
uint32_t plugin_digits(uint64_t number);
int32_t plugin_divide(int32_t a, int32_t b);

int main(void) {
    uint32_t first = plugin_digits(12345);
    uint32_t second = plugin_digits(9);
    printf("%u %u %u %d %d\n", PLUGIN_VERSION, first, second, plugin_divide(84, 2), plugin_divide(1, 0));
    return 0;
}
