"""The functions behind the commands. Import them from `sarl_bench`."""
