export default {
  modules: ['workflow/nitro'],
  plugins: ['./src/loopback.ts'],
  routes: { '/api/**': './src/api.ts' },
};
