# The evidence of seven BAO distances: one of the three runs of a concordance test.
#   cosmogain concordance chains/nested_snls chains/nested_bao chains/nested_snls_bao
output: chains/nested_bao
theory:
  cosmogain.theory.Fast:
likelihood:
  cosmogain.probes.BAO:
params: !defaults [blocks/nested_background]
sampler:
  cosmogain.samplers.Nested:
    n_live: 500
    seed: 2
