from lwr_jax.cli import main

main()
