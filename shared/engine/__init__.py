"""The record of every order, and the protocols that change it safely."""
