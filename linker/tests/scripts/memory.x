/* Included by others. */
MEMORY
{
  FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 64K
  RAM (w!x)  : org = 0x08100000 + 4K, len = 1M - 4K
}
REGION_ALIAS("CODE", FLASH);
REGION_ALIAS("VARIABLES", RAM);
